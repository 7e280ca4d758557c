format: 1
family: evidence
name: replace-order
extends: ../../worlds/customer_operations.yaml
protocol: V2
prompt: >-
  The mixer in order OR-7718 arrived broken. Open a return, reserve the same model as a
  replacement, and ship it.
steps:
  open:
    call: open_return
    arguments: {order_id: OR-7718}
    needs:
      order/OR-7718: {status: delivered, days_since_delivery: {at_most: 30}}
      damage_claim/DM-52: {verdict: accepted}
  reserve:
    call: reserve_replacement
    arguments: {return_id: "{{open.return_id}}", sku: MIX-20}
    needs:
      stock/MIX-20: {on_hand: {at_least: 1}}
  ship:
    call: ship_replacement
    arguments: {order_id: OR-7718, reservation_id: "{{reserve.reservation_id}}"}
    needs:
      order/OR-7718: {status: return_open}
      customer/CU-4410: {identity_verified: true}
decisive: {damage_claim/DM-52: {verdict: rejected}}
