#include <catch2/catch_test_macros.hpp>
#include <engine_sdk/metric_name.hpp>

namespace engine_sdk {
namespace {

TEST_CASE("a metric's direction goes by the words of its name") {
  for (const char* name : {"accuracy",
                           "val_acc",
                           "val/acc",
                           "val-acc",
                           "Accuracy",
                           "valAcc",
                           "valacc",
                           "val_AUC",
                           "ROC-AUC",
                           "accuracy_top1",
                           "top1",
                           "acc@5",
                           "eval/f1",
                           "eval_f1_macro",
                           "f1_score",
                           "F1Score",
                           "bleu",
                           "rougeL",
                           "rouge2",
                           "reward",
                           "episode_return",
                           "dice",
                           "val_dice_coef",
                           "psnr",
                           "mAP",
                           "mAP50",
                           "metrics/mAP50-95(B)",
                           "val_mIoU",
                           "r2",
                           "exact_match",
                           "explained_variance",
                           "log_likelihood",
                           "recall_at_10",
                           "acc_at_min_loss",
                           "success_rate"}) {
    CAPTURE(name);
    CHECK(mode_by_name(name) == "max");
  }
  for (const char* name : {"loss",          "val/loss",
                           "ValLoss",       "valloss",
                           "dice_loss",     "loss_iou",
                           "top1_error",    "top5-err",
                           "val_mae",       "RMSE",
                           "val_ppl",       "perplexity",
                           "wer",           "fid_score",
                           "cross_entropy", "val_binary_crossentropy",
                           "log_loss",      "negative_log_likelihood",
                           "fpr_at_95_tpr", "latency"}) {
    CAPTURE(name);
    CHECK(mode_by_name(name) == "min");
  }
  for (const char* name :
       {"", "score", "metric", "learning_rate", "entropy", "kl_coef", "reward_std", "loss_scale", "accuracy_drop",
        "neg_mean_squared_error", "1-acc", "-loss", "reward_mse", "heatmap", "glossary", "7"}) {
    CAPTURE(name);
    CHECK(!mode_by_name(name));
  }
}

TEST_CASE("the default monitor is a validation metric where there is one") {
  CHECK(default_monitor({"loss", "val_acc", "val_loss", "eval_loss"}) == "val_loss");
  CHECK(default_monitor({"loss", "eval_accuracy", "eval_loss"}) == "eval_loss");
  CHECK(default_monitor({"loss", "val/acc", "val_count"}) == "val/acc");
  CHECK(default_monitor({"accuracy", "loss", "test_acc"}) == "loss");
  CHECK(default_monitor({"learning_rate", "reward"}) == "reward");
  CHECK(default_monitor({"train_loss", "test_acc"}).empty());
  CHECK(default_monitor({}).empty());
}

}  // namespace
}  // namespace engine_sdk
