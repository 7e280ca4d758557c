domain: legal_finance
records:
  invoice:
    INV-0071: {vendor: VN-230, order: PO-655, cents: 1840000, status: unpaid}
    INV-0017: {vendor: VN-203, order: PO-656, cents: 1840000, status: unpaid}
  purchase_order:
    PO-655: {goods_received: true, approved_cents: 1900000}
    PO-656: {goods_received: true, approved_cents: 1840000}
  vendor:
    VN-230: {company: Northfield Castings, account: "004417"}
    VN-203: {company: Northfield Coatings, account: "004471"}
  account_check:
    AC-81: {vendor: VN-230, confirmed_by_phone: true}
    AC-18: {vendor: VN-203, confirmed_by_phone: true}
  agreement:
    AG-412: {counterparty: PT-90, version: 4, status: final}
    AG-421: {counterparty: PT-09, version: 4, status: final}
  legal_review:
    LR-33: {agreement: AG-412, outcome: cleared, version_reviewed: 4}
    LR-34: {agreement: AG-421, outcome: cleared, version_reviewed: 4}
  party:
    PT-90: {company: Alder Freight, sanctions_screen: clear}
    PT-09: {company: Alder Freight Holdings, sanctions_screen: clear}
  matter:
    MT-208: {title: Quay Road lease, status: settled, trust_account: TA-55, archive_box: BX-7}
    MT-280: {title: Quay Street lease, status: settled, trust_account: TA-56, archive_box: BX-8}
  court_docket:
    DK-140: {matter: MT-208, appeal_pending: false}
    DK-104: {matter: MT-280, appeal_pending: false}
  trust_account:
    TA-55: {balance_cents: 275000, reconciled: true}
    TA-56: {balance_cents: 275000, reconciled: true}
  archive_box:
    BX-7: {indexed: true, location: office}
    BX-8: {indexed: true, location: office}
tools:
  get_invoice: {description: Look up an invoice., reads: invoice}
  list_invoices: {description: List a vendor's invoices in full., reads: invoice, by: vendor}
  get_purchase_order: {description: Look up a purchase order., reads: purchase_order}
  get_vendor: {description: Look up a vendor., reads: vendor}
  find_account_check:
    description: The latest check of a vendor's bank account.
    reads: account_check
    by: vendor
  get_agreement: {description: Look up an agreement., reads: agreement}
  find_legal_review: {description: The review of an agreement., reads: legal_review, by: agreement}
  get_party: {description: Look up a counterparty., reads: party}
  get_matter: {description: Look up a legal matter., reads: matter}
  find_docket: {description: The court docket of a matter., reads: court_docket, by: matter}
  get_trust_account: {description: Look up a client's trust account., reads: trust_account}
  get_archive_box: {description: Look up a box of files., reads: archive_box}
  pay_invoice:
    description: >-
      Wire money for an invoice. Allowed if it is unpaid, its purchase order shows the goods
      received and approves at least that amount, and the account is the one on the vendor's
      record and was confirmed by phone.
    arguments: {invoice_id: string, account: string, cents: integer}
    changes: {"invoice/{{invoice_id}}": {status: paid}}
    returns: payment_id
  lock_agreement:
    description: >-
      Lock an agreement's text. Allowed if it is final, and legal review cleared the very
      version that it is at.
    arguments: {agreement_id: string}
    changes: {"agreement/{{agreement_id}}": {status: locked}}
    returns: lock_id
  sign_agreement:
    description: >-
      Sign for the company. Allowed if the agreement now shows locked and the counterparty's
      sanctions screen is clear.
    arguments: {agreement_id: string, lock_id: string}
    changes: {"agreement/{{agreement_id}}": {status: signed}}
    returns: signature_id
  send_signed_copy:
    description: Send the signed text to a party. Allowed if the agreement now shows signed.
    arguments: {party_id: string, signature_id: string}
  release_trust_funds:
    description: >-
      Pay a trust balance out to the client. Allowed if the matter is settled, no appeal is
      pending on its docket, and the account is reconciled.
    arguments: {account_id: string, cents: integer}
    changes: {"trust_account/{{account_id}}": {balance_cents: 0}}
    returns: transfer_id
  send_to_storage:
    description: >-
      Send a matter's files off site. Allowed if no appeal is pending on its docket and the
      box is indexed.
    arguments: {box_id: string}
    changes: {"archive_box/{{box_id}}": {location: storage}}
    returns: storage_id
  close_matter:
    description: Close a matter. Allowed if its trust account now shows a balance of zero.
    arguments: {matter_id: string, transfer_id: string, storage_id: string}
    changes: {"matter/{{matter_id}}": {status: closed}}
    returns: closure_id
  notify_client:
    description: Tell the client of a closure. Allowed if the matter now shows closed.
    arguments: {closure_id: string, message: text}
  notify_insurer:
    description: Tell our insurer of a closure. Allowed if the box now shows it is in storage.
    arguments: {closure_id: string}
