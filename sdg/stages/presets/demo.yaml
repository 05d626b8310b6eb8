description: Every stage on built-in digits, in about three minutes on two cores
dataset: demo
seeds: [0, 1]
experiments:
  - sources: [chalk]
    settings: {backbone: lenet, batch_size: 32}
    search: {steps: 300}
    rows:
      - {method: erm, steps: 400}
      - {method: stydesty, steps: 50}
