input: [1]
layers: [{type: formula, params: {level: {prior: "gamma(2, 1)"}}, code: level}]
loss: mse
log_prior: -level
