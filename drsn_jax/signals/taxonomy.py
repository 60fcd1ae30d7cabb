"""The families that class names belong to. Where an order or a code cannot be told, the family's name is the label."""

UNKNOWN = "unknown"

FAMILY_MEMBERS = {
    "ask": ("ook", "ask4", "pam4", "pam8", "nrz"),
    "psk": ("bpsk", "qpsk", "pi4_qpsk", "psk8", "psk16"),
    "qam": ("qam16", "qam32", "qam64", "qam256", "apsk16", "apsk32"),
    "fsk": ("fsk2", "fsk4", "fsk8"),
    "ofdm": ("ofdm",),
    "chirp": ("lfm", "nlfm", "fmcw", "css"),
    "analogue": ("am_dsb", "am_dsb_sc", "am_ssb", "fm"),
    "tone": ("cw", "frequency_diversity"),
    "binary_code": ("barker", "barker_lfm"),
    "hopping_code": ("costas", "frequency_coding"),
    "polyphase_code": ("frank", "p1", "p2", "p3", "p4"),
    "polytime_code": ("t1", "t2", "t3", "t4"),
}
FAMILY_OF = {name: family for family, names in FAMILY_MEMBERS.items() for name in (family, *names)}
