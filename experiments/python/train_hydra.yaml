seed: 0
epochs: 5
model:
  width: 64
optim:
  lr: 0.01
