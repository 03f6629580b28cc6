simulator:
  steps: 12
  params: {log_rates: [4]}
  start: |
    rates = exp(log_rates)
    prey = 2
    hunters = 0.5
  step: |
    prey *= exp(0.05 * (rates[0] - rates[1] * hunters))
    hunters *= exp(0.05 * (rates[2] * prey - rates[3]))
    loss = sum((log([prey, hunters]) - data[t])**2) / (2 * 0.1**2)
