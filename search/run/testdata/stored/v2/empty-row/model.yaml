simulator:
  steps: 4
  params: {k: [2]}
  step: loss = (k[0] + k[1] * t - data[t][0])**2
