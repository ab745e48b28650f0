"""Which trainer goes with which settings."""

from rnncount.recursive.arithmetic.worksheets import Worksheets
from rnncount.recursive.frt.training import FrtTrainer
from rnncount.recursive.self_taught.training import SelfTaughtTrainer
from rnncount.recursive.settings import FrtSettings, WsrtSettings
from rnncount.recursive.training import TransformerTrainer
from rnncount.recursive.wsrt.training import WsrtTrainer


def trainer_for(settings: FrtSettings | WsrtSettings) -> TransformerTrainer:
    if isinstance(settings, WsrtSettings):
        return WsrtTrainer(settings)
    if settings.is_self_taught:
        return SelfTaughtTrainer(settings, Worksheets(settings.max_digits, shuffled=settings.data == "shuffled"))
    return FrtTrainer(settings)
