# A scan within an episode, a state that is filled at t, and a recurrent layer over a window of the data.
input: [6, 2]
layers:
  - {type: gru, out: 3}
  - {type: formula, code: "x[-1]"}
simulator:
  steps: 41
  params: {pull: [1]}
  start: |
    z = data[0]
    past = zeros(41)
  observe: data[t:t + 6] + z
  step: |
    def rate(z):
        return [z[1], out[0] + pull[0] - sin(z[0]) - 0.2 * z[1]]
    for k in range(101):
        z += 0.002 * rate(z + 0.001 * rate(z)) + 0.001 * data[(t + k) % 46]
    past[t] = z[0]
    loss = (z[0] - past[t // 2])**2 + 0.01 * past[t - 1] + data[t + 1, 1] * out[1]
