"""GaAN (Zhang, Shi, Xie, Ma, King and Yeung, 2018)."""

from typing import ClassVar

from stgnn.models.recurrent import RECURRENT_PAPER, RECURRENT_TUNED, EncoderDecoder

OWN = {"spatial": "gaan", "cell": "late-reset"}


class GaAN(EncoderDecoder):
    """The paper's graph GRU on gated attention. Its authors gave no recipe, so it has DCRNN's."""

    presets: ClassVar = {
        "tuned": {**RECURRENT_TUNED, **OWN},
        "paper": {**RECURRENT_PAPER, **OWN, "head_width": 16},
    }
