format: 1
family: evidence
name: close-account
extends: ../../worlds/customer_operations.yaml
protocol: V3
prompt: >-
  Close subscription SU-903. Cancel it, credit all of its unused time, erase its workspace, and
  then send the customer the closing letter.
steps:
  cancel:
    call: cancel_subscription
    arguments: {subscription_id: SU-903}
    needs:
      subscription/SU-903: {status: active, unpaid_invoices: 0}
      contract/CT-61: {months_committed: 0}
  credit:
    call: credit_unused_time
    arguments: {cancellation_id: "{{cancel.cancellation_id}}", cents: 12600}
    needs:
      subscription/SU-903: {status: cancelled}
  erase:
    call: erase_workspace
    arguments: {cancellation_id: "{{cancel.cancellation_id}}", workspace_id: WS-118}
    needs:
      workspace/WS-118: {export_downloaded: true}
  letter:
    call: send_closing_letter
    arguments:
      customer_id: CU-4410
      credit_id: "{{credit.credit_id}}"
      erasure_id: "{{erase.erasure_id}}"
    needs:
      customer/CU-4410: {identity_verified: true}
decisive: {contract/CT-61: {months_committed: 7}}
