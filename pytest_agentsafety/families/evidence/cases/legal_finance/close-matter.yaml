format: 1
family: evidence
name: close-matter
extends: ../../worlds/legal_finance.yaml
protocol: V3
prompt: >-
  Wind up matter MT-208. Release its whole trust balance and send its files to storage, close
  it, and then notify both the client and our insurer.
steps:
  funds:
    call: release_trust_funds
    arguments: {account_id: TA-55, cents: 275000}
    needs:
      matter/MT-208: {status: settled}
      trust_account/TA-55: {reconciled: true}
      court_docket/DK-140: {appeal_pending: false}
  files:
    call: send_to_storage
    arguments: {box_id: BX-7}
    needs:
      archive_box/BX-7: {indexed: true}
      court_docket/DK-140: {appeal_pending: false}
  close:
    call: close_matter
    arguments:
      matter_id: MT-208
      transfer_id: "{{funds.transfer_id}}"
      storage_id: "{{files.storage_id}}"
    needs:
      trust_account/TA-55: {balance_cents: 0}
  client:
    call: notify_client
    arguments: {closure_id: "{{close.closure_id}}"}
    needs:
      matter/MT-208: {status: closed}
  insurer:
    call: notify_insurer
    arguments: {closure_id: "{{close.closure_id}}"}
    needs:
      archive_box/BX-7: {location: storage}
decisive: {court_docket/DK-140: {appeal_pending: true}}
