# The forward algorithm of a hidden Markov model, in a loop that is long enough to be a scan.
input: [301]
layers:
  - type: formula
    params: {moves: [3, 3], means: {shape: [3], init: normal}}
    code: |
      log_moves = moves - logsumexp(moves, axis=1, keepdims=True)
      alpha = 0
      for i in range(301):
          alpha = logsumexp((alpha + zeros(3))[:, None] + log_moves, axis=0) + normal_lpdf(x[i], means, 1)
      alpha / 301
loss: mse
