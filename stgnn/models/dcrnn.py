"""DCRNN (Li, Yu, Shahabi and Liu, 2018)."""

from typing import ClassVar

from stgnn.models.recurrent import RECURRENT_PAPER, RECURRENT_TUNED, EncoderDecoder


class DCRNN(EncoderDecoder):
    """GRU cells on two-way diffusion, as the paper's equations have it."""

    presets: ClassVar = {
        "tuned": RECURRENT_TUNED,
        "paper": {**RECURRENT_PAPER, "output_bias": False},
    }
