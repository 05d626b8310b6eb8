description: "StyDeSty, Table 1: every single-source method on Digits, each for about two minutes of one core"
dataset: digits
experiments:
  # The steps make up for what a step of each method costs.
  - sources: [mnist]
    settings: {backbone: lenet, batch_size: 32}
    search: {steps: 1000}
    rows:
      - {method: erm, steps: 7000}
      - {method: stydesty, steps: 300}
      - {method: l2d, steps: 1700}
      - {method: prorandconv, steps: 3000}
      - {method: randconv, steps: 2400}
      - {method: me-ada, steps: 1800}
      - {method: m-ada, steps: 700}
      - {method: ada, steps: 1800}
      - {method: meta-causal, steps: 500, validations: 1}
      - {method: cirl, steps: 2100}
      - {method: mixstyle, steps: 6000}
      - {method: rsc, steps: 5000}
      - {method: jigen, steps: 6000}
      - {method: mmld, steps: 3500}
