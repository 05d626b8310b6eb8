description: "StyDeSty, Figures 4 and 6: CIFAR-10 to its corruptions with WideResNet-16-4; for a GPU"
dataset: cifar10c
experiments:
  - sources: [clean]
    settings: {backbone: wrn16-4, steps: 40000}
    grid: {method: [erm, jigen, rsc, mmld, ada, m-ada, me-ada, mixstyle, l2d]}
  - sources: [clean]
    settings: {backbone: wrn16-4, method: stydesty, steps: 10000}
    search: {steps: 1000}
    rows: [{}, {cut: conv1}, {cut: block1}, {cut: block2}, {cut: block3}]
