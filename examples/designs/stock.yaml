# A shop orders a fixed number of boxes whenever its stock is low. They arrive the next morning.
simulator:
  steps: 200
  params:
    low: {init: 10, lower: 0, upper: 60, integer: true}
    boxes: {init: 10, lower: 1, upper: 100, integer: true}
  start: |
    stock = 30
    days_short = 0
  step: |
    demand = poisson(6)
    days_short += demand > stock
    stock = maximum(stock - demand, 0)
    orders = stock <= low
    loss = (0.1 * stock + 12 * orders) / 200  # the daily cost of storage and deliveries
    stock += orders * boxes
metrics: shortage = days_short / 200 - 0.01
