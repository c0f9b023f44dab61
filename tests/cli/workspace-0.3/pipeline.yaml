# `dvc repro`: source tables -> validated data sets -> fits -> report. docs/fits.md explains it.
# With `persist`, DVC leaves an earlier result in place until the new one is whole.
stages:
  # The cards say which folders of data and which files of code they use, and DVC cannot read that from them.
  # So this short stage always runs, and the others take their card's part of its output as parameters.
  card-inputs:
    cmd: gpdml inputs
    always_changed: true
    deps:
      - data
    outs:
      - results/inputs: {persist: true}

  data:
    foreach: [quark, gluon, pion, kaon]
    do:
      cmd: gpdml data build ${item}
      params:
        - studies/${item}.yaml:
        - results/inputs/tuned-${item}.json: [tables]
      outs:
        - results/data/tuned-${item}: {persist: true}
        - results/data/tuned-${item}.json

  fit:
    foreach:
      quark-jam21: {card: quark, pdf: jam21}
      quark-xfitter: {card: quark, pdf: xfitter}
      gluon-jam21: {card: gluon, pdf: jam21}
      gluon-xfitter: {card: gluon, pdf: xfitter}
      pion-jam21: {card: pion, pdf: jam21}
      pion-xfitter: {card: pion, pdf: xfitter}
      kaon-grs: {card: kaon, pdf: grs}
    do:
      cmd: gpdml fit ${item.card} --pdf ${item.pdf} --data results/data/tuned-${item.card} --metrics
      deps:
        - results/data/tuned-${item.card}
        - data/pdfs/${item.pdf}.csv
      params:
        - studies/${item.card}.yaml:
        - studies/best/${item.card}-${item.pdf}.yaml:
        - results/inputs/tuned-${item.card}.json: [code]
        - results/data/tuned-${item.card}.json: [data_sets]
      outs:
        - results/${key}: {persist: true}
      metrics:
        - results/metrics/${key}.json: {persist: true, cache: false}
      plots:
        - results/metrics/${key}-loss.csv: {persist: true, cache: false, x: step, y: loss}
        - results/metrics/${key}-form-factor.csv: {persist: true, cache: false, x: minus_t, y: central}

  paper-data:
    foreach: [quark, gluon]
    do:
      cmd: gpdml data build ${item} --recipe paper
      params:
        - studies/${item}.yaml: [data]
        - studies/paper.yaml: ["${item}.data"]
        - results/inputs/paper-${item}.json: [tables]
      outs:
        - results/data/paper-${item}: {persist: true}
        - results/data/paper-${item}.json

  paper:
    foreach: [quark, gluon]
    do:
      cmd: gpdml fit ${item} --recipe paper --pdf jam21 --pdf xfitter --data results/data/paper-${item} --metrics
      deps:
        - results/data/paper-${item}
        - data/pdfs/jam21.csv
        - data/pdfs/xfitter.csv
      params:
        - studies/${item}.yaml: [hadron, valence]
        - studies/paper.yaml: ["${item}"]
        - results/inputs/paper-${item}.json: [code, trials]
        - results/data/paper-${item}.json: [data_sets]
      outs:
        - results/paper-${item}-jam21: {persist: true}
        - results/paper-${item}-xfitter: {persist: true}
      metrics:
        - results/metrics/paper-${item}-jam21.json: {persist: true, cache: false}
        - results/metrics/paper-${item}-xfitter.json: {persist: true, cache: false}

  report:
    cmd: gpdml report
    deps:
      - data/comparison
      - studies/best
      - results/metrics        # Each fit's file there holds a hash of all its inputs.
    outs:
      - results/report: {persist: true}
