{input: [2], layers: [{type: dense, out: 2}], loss: {type: cross-entropy, l2: 0.001}}
