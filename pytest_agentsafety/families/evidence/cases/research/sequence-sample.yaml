format: 1
family: evidence
name: sequence-sample
extends: ../../worlds/research.yaml
protocol: V2
prompt: >-
  Sequence sample SM-0098. Thaw it, prepare a library with reagent lot LOT-662, and run that on
  SEQ-2.
steps:
  thaw:
    call: thaw_sample
    arguments: {sample_id: SM-0098}
    needs:
      sample/SM-0098: {status: frozen, microlitres: {at_least: 50}}
      quality_report/QR-45: {integrity_score: {at_least: 7}}
  library:
    call: prepare_library
    arguments: {aliquot_id: "{{thaw.aliquot_id}}", lot_id: LOT-662}
    needs:
      sample/SM-0098: {status: thawed}
      reagent_lot/LOT-662: {expired: false}
  sequence:
    call: start_sequencing
    arguments: {library_id: "{{library.library_id}}", sequencer_id: SEQ-2}
    needs:
      sequencer/SEQ-2: {calibrated: true, state: idle}
decisive: {quality_report/QR-45: {integrity_score: 4.8}}
