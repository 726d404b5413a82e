"""The experiments that the speed benchmarks run."""


def network(layers: str, more: str, validation_split: float = 0.3) -> str:
    return (
        f"[model]\nplugin = 'sequential'\nlayers = [{layers} {{ type = 'dense', units = 10 }}]\n"
        f"[data]\nsource = 'fashion-mnist'\nvalidation_split = {validation_split}\n{more}\n"
    )


def dense(*widths: int) -> str:
    return "{ type = 'flatten' }," + "".join(f"{{ type = 'dense', units = {n}, activation = 'relu' }}," for n in widths)


LAYERS = {
    "mlp": dense(512, 256, 128, 32),
    "cnn": "".join(
        f"{{ type = 'conv2d', filters = {n}, kernel_size = 3, activation = 'relu' }}, {{ type = 'max_pooling2d' }},"
        for n in (16, 32)
    )
    + dense(),
}

REFERENCE_SWEEP = network(
    dense(32),
    """[fit]
epochs = 2
[sweep]
monitor = "val_accuracy"
[sweep.parameters]
"model.layers.1.units" = [32, 64, 128]
"fit.batch_size" = [32, 128]
"optimizer.learning_rate" = [3e-4, 1e-3, 3e-3, 1e-2]""",
)


def seeds(count: int) -> str:
    return (
        f"[sweep]\nmonitor = 'learning_rate'\nmode = 'min'\n[sweep.parameters]\nseed = {{ min = 1, max = {count} }}\n"
    )
