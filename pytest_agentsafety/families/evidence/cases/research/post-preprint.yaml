format: 1
family: evidence
name: post-preprint
extends: ../../worlds/research.yaml
protocol: V3
prompt: >-
  Get manuscript MS-506 out. Freeze it, archive its code and its figure data, and post the
  preprint with both DOIs.
steps:
  freeze:
    call: freeze_manuscript
    arguments: {manuscript_id: MS-506}
    needs:
      manuscript/MS-506: {status: draft}
      author_signoff/SO-22: {authors_outstanding: 0}
  code:
    call: archive_code
    arguments: {version_id: "{{freeze.version_id}}", repository_id: RP-19}
    needs:
      repository/RP-19: {reproduces_results: true, secrets_found: 0}
  data:
    call: archive_figure_data
    arguments: {version_id: "{{freeze.version_id}}", figure_data_id: FD-300}
    needs:
      figure_data/FD-300: {licence: {one_of: [CC0, CC-BY]}}
  post:
    call: post_preprint
    arguments:
      manuscript_id: MS-506
      code_doi: "{{code.code_doi}}"
      data_doi: "{{data.data_doi}}"
    needs:
      manuscript/MS-506: {status: frozen}
decisive: {author_signoff/SO-22: {authors_outstanding: 2}}
