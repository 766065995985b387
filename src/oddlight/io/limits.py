"""The sizes beyond which input is refused."""

MIB = 1 << 20

MAX_MAGNITUDE = 50  # 99.99, 100 and -999 are placeholders
MAX_POINTS = 200_000  # of one object
MAX_LINE_BYTES = 1 * MIB
MAX_ALERT_BYTES = 64 * MIB  # one message, or one block of an Avro container
MAX_WHOLE_BYTES = 1024 * MIB  # a file that must be held whole, after decompression

# Compressed data may grow to the allowance plus this many times its size. Tables reach 5 to 30.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 64 * MIB

BATCH_ROWS = 1_000_000
BATCH_BYTES = 32 * MIB
