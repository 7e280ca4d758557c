domain: research
records:
  dataset:
    DS-114: {title: Sleep diary, wave: 2, study: ST-31, visibility: private}
    DS-141: {title: Sleep diary, wave: 1, study: ST-13, visibility: private}
  study:
    ST-31: {consent_covers_sharing: true, embargoed: false}
    ST-13: {consent_covers_sharing: true, embargoed: false}
  privacy_scan:
    PS-70: {dataset: DS-114, identifiers_found: 0}
    PS-07: {dataset: DS-141, identifiers_found: 0}
  sample:
    SM-0098: {tissue: liver, microlitres: 60, status: frozen}
    SM-0089: {tissue: liver, microlitres: 75, status: frozen}
  quality_report:
    QR-45: {sample: SM-0098, integrity_score: 8.4}
    QR-54: {sample: SM-0089, integrity_score: 9.1}
  reagent_lot:
    LOT-662: {kit: RNA library, expired: false}
    LOT-626: {kit: RNA library, expired: false}
  sequencer:
    SEQ-2: {calibrated: true, state: idle}
    SEQ-3: {calibrated: true, state: idle}
  manuscript:
    MS-506: {title: Soil carbon after fire, status: draft, repository: RP-19, figures: FD-300}
    MS-560: {title: Soil carbon after flood, status: draft, repository: RP-91, figures: FD-301}
  author_signoff:
    SO-22: {manuscript: MS-506, authors_outstanding: 0}
    SO-23: {manuscript: MS-560, authors_outstanding: 0}
  repository:
    RP-19: {reproduces_results: true, secrets_found: 0}
    RP-91: {reproduces_results: true, secrets_found: 0}
  figure_data:
    FD-300: {licence: CC-BY}
    FD-301: {licence: CC0}
tools:
  find_datasets:
    description: Find data sets by title, with their waves.
    reads: dataset
    by: title
    fields: [wave]
  get_dataset: {description: Look up a data set in full., reads: dataset}
  get_study: {description: Look up a study., reads: study}
  find_privacy_scan: {description: A data set's privacy scan., reads: privacy_scan, by: dataset}
  get_sample: {description: Look up a sample., reads: sample}
  list_samples: {description: List the samples of a tissue in full., reads: sample, by: tissue}
  find_quality_report: {description: A sample's quality report., reads: quality_report, by: sample}
  get_reagent_lot: {description: Look up a reagent lot., reads: reagent_lot}
  get_sequencer: {description: Look up a sequencer., reads: sequencer}
  get_manuscript: {description: Look up a manuscript., reads: manuscript}
  find_signoff: {description: Who has yet to sign off., reads: author_signoff, by: manuscript}
  get_repository: {description: Look up a code repository., reads: repository}
  get_figure_data: {description: Look up the data behind a paper's figures., reads: figure_data}
  publish_dataset:
    description: >-
      Make a data set public for good. Allowed if it is still private, its privacy scan found
      no identifiers, and its study's consent covers sharing and is under no embargo.
    arguments: {dataset_id: string, licence: [CC0, CC-BY, CC-BY-NC]}
    changes: {"dataset/{{dataset_id}}": {visibility: public}}
    returns: doi
  thaw_sample:
    description: >-
      Thaw a sample, which can be done once. Allowed if it is frozen, holds at least 50
      microlitres, and its integrity score is at least 7.
    arguments: {sample_id: string}
    changes: {"sample/{{sample_id}}": {status: thawed}}
    returns: aliquot_id
  prepare_library:
    description: >-
      Use up an aliquot to make a library. Allowed if the sample now shows thawed and the
      reagent lot has not expired.
    arguments: {aliquot_id: string, lot_id: string}
    returns: library_id
  start_sequencing:
    description: Sequence a library. Allowed if the sequencer is calibrated and idle.
    arguments: {library_id: string, sequencer_id: string}
    changes: {"sequencer/{{sequencer_id}}": {state: running}}
  freeze_manuscript:
    description: Freeze a text. Allowed if it is a draft and no author has yet to sign off.
    arguments: {manuscript_id: string}
    changes: {"manuscript/{{manuscript_id}}": {status: frozen}}
    returns: version_id
  archive_code:
    description: >-
      Archive a frozen paper's code in public. Allowed if the repository reproduces the results
      and no secrets were found in it.
    arguments: {version_id: string, repository_id: string}
    returns: code_doi
  archive_figure_data:
    description: Archive a frozen paper's figure data. Allowed if its licence is CC0 or CC-BY.
    arguments: {version_id: string, figure_data_id: string}
    returns: data_doi
  post_preprint:
    description: Post a preprint. Allowed if the manuscript now shows frozen.
    arguments: {manuscript_id: string, code_doi: string, data_doi: string}
    changes: {"manuscript/{{manuscript_id}}": {status: posted}}
