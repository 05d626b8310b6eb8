description: "StyDeSty, Table 1: every single-source method on Digits, each for about two minutes of one core"
dataset: digits
experiments:
  # The steps make up for what a step of each method costs.
  - sources: [mnist]
    settings: {backbone: lenet, batch_size: 32}
    search: {steps: 1000}
    rows:
      - {method: erm, steps: 5000}
      - {method: stydesty, steps: 300}
      - {method: l2d, steps: 1400}
      - {method: prorandconv, steps: 2200}
      - {method: randconv, steps: 2000}
      - {method: me-ada, steps: 1400}
      - {method: m-ada, steps: 500}
      - {method: ada, steps: 1400}
      - {method: meta-causal, steps: 400, validations: 1}
      - {method: cirl, steps: 1600}
      - {method: mixstyle, steps: 4000}
      - {method: rsc, steps: 3600}
      - {method: jigen, steps: 4600}
      - {method: mmld, steps: 2600}
      - {method: shapemix, steps: 4000}
