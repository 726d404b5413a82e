"""Puts a Keras 3 `model.fit()` under the engine, on any backend."""

from __future__ import annotations

import keras  # type: ignore[import-not-found, import-untyped, unused-ignore]

from engine_sdk._run import current_run

__all__ = ["EngineCallback"]


class EngineCallback(keras.callbacks.Callback):  # type: ignore[misc, unused-ignore]
    """Joins the fit as any other is joined, also where `model.attach` is false. Outside the engine it does nothing.

    With it, fit() returns when the run is stopped, where the script would otherwise exit; and the experiment's
    optimizer.learning_rate, if it has one, always replaces the optimizer's.
    """

    joins_the_engine = True

    def __init__(self) -> None:
        super().__init__()
        if current_run()._session.is_managed:
            from engine_attach.keras import join

            join(keras)
