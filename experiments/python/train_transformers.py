"""An ordinary script for Hugging Face's Trainer, which takes all of TrainingArguments' options.

A tiny BERT learns whether a sequence has more low tokens than high ones:
python train_transformers.py --learning_rate 1e-3
"""

from dataclasses import dataclass

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    EvalPrediction,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    set_seed,
)

VOCABULARY = 20


@dataclass
class ModelArguments:
    width: int = 32


def sequences(rows: int, seed: int) -> list[dict[str, torch.Tensor]]:
    tokens = torch.randint(VOCABULARY, (rows, 9), generator=torch.Generator().manual_seed(seed))
    return [{"input_ids": row, "labels": ((row < VOCABULARY // 2).sum() > 4).long()} for row in tokens]


def accuracy(prediction: EvalPrediction) -> dict[str, float]:
    return {"accuracy": float((prediction.predictions.argmax(-1) == prediction.label_ids).mean())}


parser = HfArgumentParser((ModelArguments, TrainingArguments))
parser.set_defaults(
    output_dir="output",
    learning_rate=1e-3,
    per_device_train_batch_size=32,
    per_device_eval_batch_size=128,
    eval_strategy="steps",
    eval_steps=20,
    logging_steps=10,
    report_to="none",
)
options, training = parser.parse_args_into_dataclasses()

set_seed(training.seed)
config = BertConfig(
    vocab_size=VOCABULARY,
    hidden_size=options.width,
    intermediate_size=options.width,
    num_hidden_layers=1,
    num_attention_heads=2,
)
trainer = Trainer(
    BertForSequenceClassification(config),
    training,
    train_dataset=sequences(1600, 0),
    eval_dataset=sequences(256, 1),
    compute_metrics=accuracy,
)
trainer.train()
trainer.save_model()
