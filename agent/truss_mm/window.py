"""How many tokens the model is given. A server that is sent more may drop the oldest messages, and say nothing."""

from dataclasses import dataclass

ASSUMED = 16_384
# What Ollama and LM Studio give a model unless they are told otherwise.
_USUAL_SMALLEST = 4096
# mm's own prompt and tools are more than this, so a server that reports less is not counting.
_FEWEST_COUNTED = 256


@dataclass
class Window:
    # `contextWindow`.
    setting: int | None = None
    # What the server says that it gives this model.
    served: int | None = None
    # What is made of a count that fell short.
    inferred: int | None = None

    @property
    def tokens(self) -> int:
        return min(self.inferred or self._stated, self._stated)

    def notes_loss(self, sent: int, counted: int) -> bool:
        """Whether the server dropped part of a request of about `sent` tokens. If so, the window shrinks to match.

        An estimate can be off by a third, so only a count far below it is proof.
        """
        if counted < _FEWEST_COUNTED or (self.served and sent <= self.served):
            return False
        if self.served:
            return counted <= self.served and counted < sent * 2 / 3
        if counted >= sent / 2 or sent < _USUAL_SMALLEST:
            return False
        self.inferred = max(_USUAL_SMALLEST, 1 << (counted - 1).bit_length())
        return True

    @property
    def _stated(self) -> int:
        return min(filter(None, (self.setting, self.served)), default=ASSUMED)
