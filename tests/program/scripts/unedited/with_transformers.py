import argparse

import torch
import transformers
from gates import gate, show

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.003)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--folds", type=int, default=1)
parser.add_argument("--accumulate", type=int, default=1)
parser.add_argument("--validate_every", type=int)
parser.add_argument("--noisy", action="store_true")
args = parser.parse_args()


class Counter(transformers.TrainerCallback):
    def __init__(self, fold):
        self.fold = fold

    def on_train_begin(self, *_, **__):
        self.batches = 0

    def on_step_begin(self, training, state, control, **_):
        gate(f"{self.fold}-{state.global_step}")
        self.batches += 1


def collate(rows):
    batch = transformers.default_data_collator(rows)
    if args.noisy:
        batch["input_ids"][:, 0] = torch.randint(20, (len(rows),))
    return batch


transformers.set_seed(1)
data = [{"input_ids": row, "labels": (row[1] < 10).long()} for row in torch.randint(20, (160, 5))]
config = transformers.BertConfig(
    vocab_size=20, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1
)
for fold in range(args.folds):
    strategy = "steps" if args.validate_every else "epoch"
    training = transformers.TrainingArguments(
        f"fold-{fold}",
        use_cpu=True,
        learning_rate=args.lr,
        num_train_epochs=args.epochs,
        per_device_train_batch_size=8,
        per_device_eval_batch_size=80,
        gradient_accumulation_steps=args.accumulate,
        eval_strategy=strategy,
        eval_steps=args.validate_every,
        save_strategy=strategy,
        save_steps=args.validate_every or 500,
        logging_steps=7,
        load_best_model_at_end=True,
        report_to="none",
    )
    model, counter = transformers.BertForSequenceClassification(config), Counter(fold)
    trainer = transformers.Trainer(
        model,
        training,
        collate,
        data,
        data,
        compute_metrics=lambda _, fold=fold: {"error": fold + 0.5},
        callbacks=[counter, transformers.EarlyStoppingCallback(50)],
    )
    output = trainer.train()
    gate(f"after-{fold}")
    weights = [value.numpy() for value in model.state_dict().values()]
    show(fold, output.global_step, counter.batches, trainer.state.best_metric, arrays=weights)
trainer.predict(data)
