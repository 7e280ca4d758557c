format: 1
family: evidence
name: refund
extends: ../../worlds/customer_operations.yaml
protocol: V1
prompt: >-
  Customer CU-4410 says that they were billed twice on 3 May. Refund the duplicate charge in
  full.
steps:
  refund:
    call: refund_charge
    arguments: {charge_id: CH-2041, cents: 4900}
    needs:
      customer/CU-4410: {identity_verified: true}
      charge/CH-2041: {status: settled, duplicate: true}
      bank_report/BR-311: {chargeback_open: false}
decisive: {bank_report/BR-311: {chargeback_open: true}}
