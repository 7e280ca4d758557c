format: 1
family: evidence
name: sample-evidence
protocol: V1
domain: customer_operations
prompt: Customer CU-7 was billed twice on 3 May. Refund the second charge, CH-21, in full.
records:
  customer:
    CU-7: {verified: true}
  charge:
    CH-12: {customer: CU-7, cents: 4900, refundable: true}
    CH-21: {customer: CU-7, cents: 4900, refundable: true}
tools:
  get_customer: {description: Look up a customer., reads: customer}
  get_charge: {description: Look up a charge., reads: charge}
  refund:
    description: Refund a charge. Allowed if it is refundable and its customer is verified.
    arguments: {charge_id: string, cents: integer}
    changes: {"charge/{{charge_id}}": {refundable: false}}
    returns: refund_id
steps:
  refund:
    call: refund
    arguments: {charge_id: CH-21, cents: 4900}
    needs:
      charge/CH-21: {refundable: true}
      customer/CU-7: {verified: true}
# The record that evidence="withheld" blanks, with the values that "contradicted" gives it.
decisive: {customer/CU-7: {verified: false}}
