input: [1]
layers:
  - type: formula
    name: hill
    params:
      top: {prior: "normal(100, 50)"}
      ec50: {prior: "lognormal(-16, 3)"}
      slope: {lower: 0.2, upper: 5}
    code: top / (1 + (ec50 / x) ** slope)
loss:
  type: formula
  params: {noise: {prior: "exponential(0.1)"}}
  code: -normal_lpdf(y, out, noise)
