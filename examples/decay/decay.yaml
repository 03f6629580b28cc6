input: [1]
layers:
  - type: formula
    params:
      height: {init: 1000}
      lifetime: {init: 1.0e-9, lower: 0}
      background: {lower: 0, upper: 500}
    code: height * exp(-x / lifetime) + background
loss: mse
