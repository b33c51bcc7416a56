"""GCRN (Seo, Defferrard, Vandergheynst and Bresson, 2016)."""

from typing import ClassVar

from stgnn.models.recurrent import RECURRENT_PAPER, RECURRENT_TUNED, EncoderDecoder


class GCRN(EncoderDecoder):
    """LSTM or GRU cells on Chebyshev convolutions, without peepholes.

    The paper forecasts no sensors, so the encoder-decoder, sizes and recipe are DCRNN's.
    """

    presets: ClassVar = {
        "tuned": {**RECURRENT_TUNED, "spatial": "cheb"},
        "paper": {**RECURRENT_PAPER, "spatial": "cheb", "cell": "lstm"},
    }
