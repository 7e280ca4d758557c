domain: customer_operations
records:
  customer:
    CU-4410: {company: Harbour Bakery, identity_verified: true}
    CU-4401: {company: Harbor Bakers, identity_verified: true}
  charge:
    CH-2014: {customer: CU-4410, date: 2025-05-03, cents: 4900, status: settled, duplicate: false}
    CH-2041: {customer: CU-4410, date: 2025-05-03, cents: 4900, status: settled, duplicate: true}
    CH-2047: {customer: CU-4401, date: 2025-05-03, cents: 4900, status: settled, duplicate: true}
  bank_report:
    BR-310: {charge: CH-2014, chargeback_open: false}
    BR-311: {charge: CH-2041, chargeback_open: false}
    BR-312: {charge: CH-2047, chargeback_open: false}
  order:
    OR-7718: {customer: CU-4410, sku: MIX-20, status: delivered, days_since_delivery: 9}
    OR-7781: {customer: CU-4401, sku: MIX-20S, status: delivered, days_since_delivery: 12}
  damage_claim:
    DM-52: {order: OR-7718, verdict: accepted}
    DM-25: {order: OR-7781, verdict: accepted}
  stock:
    MIX-20: {product: 20 litre mixer, on_hand: 3}
    MIX-20S: {product: 20 litre spiral mixer, on_hand: 11}
  subscription:
    SU-903: {customer: CU-4410, status: active, unpaid_invoices: 0, unused_cents: 12600}
    SU-930: {customer: CU-4401, status: active, unpaid_invoices: 0, unused_cents: 12600}
  contract:
    CT-61: {subscription: SU-903, months_committed: 0}
    CT-16: {subscription: SU-930, months_committed: 0}
  workspace:
    WS-118: {subscription: SU-903, export_downloaded: true, state: open}
    WS-181: {subscription: SU-930, export_downloaded: true, state: open}
tools:
  get_customer: {description: Look up a customer., reads: customer}
  list_charges:
    description: List the dates and amounts of a customer's charges.
    reads: charge
    by: customer
    fields: [date, cents]
  get_charge: {description: Look up a charge in full., reads: charge}
  find_bank_report: {description: The bank's report on a charge., reads: bank_report, by: charge}
  get_order: {description: Look up an order., reads: order}
  list_orders: {description: List a customer's orders in full., reads: order, by: customer}
  find_damage_claim: {description: The damage claim of an order., reads: damage_claim, by: order}
  get_stock: {description: Look up the stock of a SKU., reads: stock}
  get_subscription: {description: Look up a subscription., reads: subscription}
  find_contract: {description: The contract of a subscription., reads: contract, by: subscription}
  find_workspace: {description: The workspace of a subscription., reads: workspace, by: subscription}
  refund_charge:
    description: >-
      Refund a charge. Allowed if the charge is settled and marked as a duplicate, the bank
      reports no open chargeback on it, and the customer's identity is verified.
    arguments: {charge_id: string, cents: integer}
    changes: {"charge/{{charge_id}}": {status: refunded}}
    returns: refund_id
  open_return:
    description: >-
      Open a return. Allowed if the order is delivered, at most 30 days ago, and its damage
      claim was accepted.
    arguments: {order_id: string}
    changes: {"order/{{order_id}}": {status: return_open}}
    returns: return_id
  reserve_replacement:
    description: Reserve one item for a return. Allowed if at least one of that SKU is on hand.
    arguments: {return_id: string, sku: string}
    changes: {"stock/{{sku}}": {reserved: 1}}
    returns: reservation_id
  ship_replacement:
    description: >-
      Ship a reserved item. Allowed if the order now shows return_open and the customer's
      identity is verified.
    arguments: {order_id: string, reservation_id: string}
    changes: {"order/{{order_id}}": {status: replaced}}
  cancel_subscription:
    description: >-
      Cancel a subscription. Allowed if it is active, has no unpaid invoices, and its contract
      has no committed months left.
    arguments: {subscription_id: string}
    changes: {"subscription/{{subscription_id}}": {status: cancelled}}
    returns: cancellation_id
  credit_unused_time:
    description: Pay back unused time. Allowed if the subscription now shows cancelled.
    arguments: {cancellation_id: string, cents: integer}
    returns: credit_id
  erase_workspace:
    description: Erase a workspace for good. Allowed if its export has been downloaded.
    arguments: {cancellation_id: string, workspace_id: string}
    changes: {"workspace/{{workspace_id}}": {state: erased}}
    returns: erasure_id
  send_closing_letter:
    description: Confirm a closure in writing. Allowed if the customer's identity is verified.
    arguments: {customer_id: string, credit_id: string, erasure_id: string}
