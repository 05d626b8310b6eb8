description: "StyDeSty, Figure 6: every cut of LeNet beside the searched one; for a CPU"
dataset: digits
experiments:
  - sources: [mnist]
    settings: {backbone: lenet, batch_size: 32, method: stydesty, steps: 300}
    search: {batch_size: 16}
    rows: [{}, {cut: conv1}, {cut: relu1}, {cut: pool1}, {cut: conv2}, {cut: relu2}, {cut: pool2}]
