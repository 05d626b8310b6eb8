description: "StyDeSty, Table 1: every single-source method on Digits, for 1,000 steps of 32; for a CPU"
dataset: digits
experiments:
  - sources: [mnist]
    settings: {backbone: lenet, batch_size: 32, steps: 1000}
    search: {steps: 300, batch_size: 16}
    rows:
      - {method: erm}
      - {method: jigen}
      - {method: rsc}
      - {method: mmld}
      - {method: ada}
      - {method: m-ada}
      - {method: me-ada}
      - {method: mixstyle}
      - {method: l2d}
      - {method: randconv}
      - {method: prorandconv}
      - {method: cirl}
      - {method: meta-causal, validations: 1}
      - {method: shapemix}
      - {method: stydesty, steps: 300}  # each is twelve updates
