input: [2]
layers:
  - {type: gru, out: 2}
  - {type: dense, out: 1, act: tanh}
simulator:
  steps: 30
  start: |
    goal = sign(uniform(-1, 1))
    x = 0
  observe: "[goal * (t == 0), t >= 20]"
  step: |
    x += 0.4 * out[0] * (t >= 20)  # It cannot move at first, so its place tells it nothing.
    reward = -abs(x - goal) * (t >= 20)
