# A robot starts at (0, 0), and is to reach (0, 8). A cup-shaped wall lies in its way.
input: [2]
layers:
  - {type: dense, out: 8, act: tanh}
  - {type: dense, out: 2, act: tanh}
simulator:
  steps: 100
  start: p = [0, 0]
  observe: p / 5
  step: |
    q = clip(p + 0.3 * out, -10, 10)
    cup = abs(q[0]) < 5 and q[1] > -2 and q[1] < 5 and (q[1] > 4 or abs(q[0]) > 4)
    p = where(cup, p, q)
    loss = (t == 99) * hypot(p[0], p[1] - 8)
metrics: |
  x = p[0]
  y = p[1]
