input: [1]
layers: [{type: dense, out: 1, act: sigmoid}]
simulator:
  steps: 20
  start: kelvin = uniform(285, 300)
  observe: kelvin
  step: |
    reward = -(kelvin - 294)**2
    kelvin += 0.05 * (280 - kelvin) + 2 * out[0]
