simulator:
  steps: 5
  params: {a: [2]}
  start: x = 0
  step: |
    x += a[0] + t * a[1]
    terminated = x > 9
    loss = (x - t * t)**2
