"""An estimate of the memory that training takes, from the settings alone."""

from rnncount.recursive.settings import FrtSettings, TransformerSettings, WsrtSettings

_FLOAT = 4  # bytes
_COPIES_OF_WEIGHTS = 9  # the weights, their gradient, Adam's state and its temporaries
_PATTERN_BYTES = 50  # for each pair of tokens: which relation it has in three patterns, and their temporaries


def training_bytes(settings: TransformerSettings) -> float:
    """The weights, and all that the forward passes over the longest batch keep for their backward passes."""
    if isinstance(settings, WsrtSettings):
        question = (settings.max_operators + 1) * (0.7 * settings.max_digits + 4)
        passes = {"one": 1, "exact": settings.max_operators, "range": 2 * settings.max_operators}[settings.passes]
        soft = settings.soft_length + 1
        example = _pass_bytes(settings, question, soft) + (passes - 1) * _pass_bytes(settings, soft, soft)
    else:
        assert isinstance(settings, FrtSettings)
        text = max(3 * settings.trained_digits, 5 * settings.max_operators) + 10
        example = _pass_bytes(settings, text, text)
    return _FLOAT * _COPIES_OF_WEIGHTS * _n_weights(settings) + settings.batch_size * example


def _n_weights(settings: TransformerSettings) -> int:
    attention = 4 * settings.width**2
    feed_forward = 2 * settings.width * settings.feed_forward
    encoder = settings.encoder_layers * (attention + feed_forward)
    return encoder + settings.decoder_layers * (2 * attention + feed_forward)


def _pass_bytes(settings: TransformerSettings, read: float, written: float) -> float:
    """For one example of `read` tokens in and `written` tokens out."""
    width = settings.width
    features = settings.encoder_layers * read * (8 * width + settings.feed_forward)
    features += settings.decoder_layers * (written * (12 * width + settings.feed_forward) + read * 2 * width)
    pairs = settings.encoder_layers * read**2 + settings.decoder_layers * written * (written + read)
    kept = features + settings.heads * pairs
    if settings.dropout:
        kept += 0.8 * features + 2 * settings.heads * pairs  # the masks, and what is left after them
    longest = max(read, written)
    temporaries = 2 * settings.heads * longest**2 + longest * (10 * width + settings.feed_forward)
    return _FLOAT * (kept + temporaries) + _PATTERN_BYTES * longest**2
