"""What it costs to send a parcel."""

FREE_SHIPPING_FROM = 5000  # cents
BASE_FEE = 490


def parcel_weight(items):
    grams = 150
    for item in items:
        grams += item["grams"] * item["quantity"]
    return grams


def shipping_fee(subtotal, grams):
    if subtotal >= FREE_SHIPPING_FROM:
        return 0
    surcharge = 200 if grams > 2000 else 0
    return BASE_FEE + surcharge
