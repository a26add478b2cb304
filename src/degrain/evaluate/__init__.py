"""Scores a denoiser on clean pictures with added noise, or on noisy and clean pairs."""

from degrain.evaluate.folders import evaluate
from degrain.evaluate.protocol import Case, Method, add_noise, score_cases
from degrain.evaluate.report import Report, Score

__all__ = ["Case", "Method", "Report", "Score", "add_noise", "evaluate", "score_cases"]
