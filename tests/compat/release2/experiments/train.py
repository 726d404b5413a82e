import engine_sdk

run = engine_sdk.current_run()
seen: list[int] = []
run.keep_state(save=lambda path: path.write_bytes(bytes(seen)), load=lambda path: seen.extend(path.read_bytes()))
for epoch in run.epochs(4):
    for batch in run.batches(range(5)):
        seen.append(batch)
    run.report(loss=1 / epoch, seen=len(seen), **({"val_loss": epoch} if epoch % 2 == 0 else {}))
