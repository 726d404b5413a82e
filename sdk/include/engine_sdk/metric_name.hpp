#pragma once

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a metric's name says about it, word by word, whatever its case and punctuation.
namespace engine_sdk {
namespace detail {

// Lists of words, each between spaces.
inline constexpr std::string_view validation_words = " val valid validation eval dev ";
inline constexpr std::string_view other_split_words = " train training test ";
// These outweigh a score's word beside them, as in dice_loss and top1_error.
inline constexpr std::string_view loss_words = " loss losses logloss error errors err cost ";
inline constexpr std::string_view falling_words =
    " mse rmse mae mape smape mase msle rmsle nmse nrmse nll nlpd bce ce xent crossentropy perplexity ppl bpc bpb bpd"
    " wer cer ter der eer fid kid fvd lpips brier ece crps kl kld hinge huber logcosh hausdorff hd95 chamfer epe mpjpe"
    " fpr fnr regret latency ";
inline constexpr std::string_view rising_words =
    " accuracy acc auc auroc auprc aupr rocauc prauc f1 f1score f2 fbeta fscore fmeasure precision recall sensitivity "
    "specificity"
    " tpr tnr iou miou jaccard dice mdice dsc map ap r2 bleu sacrebleu rouge rougel rougelsum meteor cider chrf "
    "bertscore"
    " exactmatch reward rewards rew return returns psnr ssim msssim snr sdr pesq stoi ndcg mrr hits hitrate mcc "
    "matthews"
    " kappa pearson pearsonr spearman spearmanr nmi silhouette explainedvariance likelihood loglikelihood successrate"
    " winrate throughput ";
// These make another quantity of it, or turn it round: reward_std, loss_scale, neg_mean_squared_error.
inline constexpr std::string_view unsettling_words =
    " std stdev stddev var variance gap diff delta drop change reduction improvement ratio scale weight neg "
    "negative"
    " minus inv inverse ";

inline bool is_among(std::string_view list, const std::string& word) {
  return list.find(" " + word + " ") != std::string_view::npos;
}

inline bool is_telling(const std::string& word) {
  return is_among(loss_words, word) || is_among(falling_words, word) || is_among(rising_words, word);
}

inline std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

/// `token` is a run of letters and digits. mIoU is one word, valAcc two, and mAP50 is map.
inline void add_words(std::string_view token, std::vector<std::string>& words) {
  const std::string whole = lowered(token);
  const std::string stem = whole.substr(0, whole.find_last_not_of("0123456789") + 1);
  if (is_telling(whole) || is_telling(stem)) {
    words.push_back(is_telling(whole) ? whole : stem);
    return;
  }
  for (size_t at = 1; at < token.size(); ++at) {
    const bool is_hump = token[at] != whole[at] && token[at - 1] == whole[at - 1];
    const std::string head = whole.substr(0, at);
    const bool is_split = is_among(validation_words, head) || is_among(other_split_words, head);
    if (!is_hump && !(is_split && is_telling(whole.substr(at)))) continue;
    add_words(token.substr(0, at), words);
    add_words(token.substr(at), words);
    return;
  }
  words.push_back(whole);
}

inline std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  size_t start = 0;
  for (size_t at = 0; at <= name.size(); ++at) {
    if (at < name.size() && std::isalnum(static_cast<unsigned char>(name[at])) != 0) continue;
    if (at > start) add_words(name.substr(start, at - start), words);
    start = at + 1;
  }
  // Two that mean something only together: cross_entropy, exact_match, f_1.
  for (size_t index = 1; index < words.size(); ++index) {
    if (!is_telling(words[index - 1] + words[index])) continue;
    words[index - 1] += words[index];
    words.erase(words.begin() + static_cast<std::ptrdiff_t>(index));
  }
  return words;
}

inline bool has_any(const std::vector<std::string>& words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_among(list, word); });
}

}  // namespace detail

/// What `mode = "auto"` makes of a name: "min", "max", or nothing if it is not clearly one or the other.
inline std::optional<std::string> mode_by_name(std::string_view metric) {
  using namespace detail;
  auto words = words_of(metric);
  // fpr_at_95_recall is a false positive rate.
  words.erase(std::ranges::find(words, "at"), words.end());
  if (has_any(words, " neg negative ") && has_any(words, " loglikelihood ")) return "min";
  if (has_any(words, unsettling_words) || metric.starts_with('-') || metric.find("1-") == 0) return std::nullopt;
  // dice_coef is a score, and kl_coef a setting.
  if (has_any(words, " coef ") && !has_any(words, rising_words)) return std::nullopt;
  if (has_any(words, loss_words)) return "min";
  const bool falls = has_any(words, falling_words);
  const bool rises = has_any(words, rising_words) || (!falls && has_any(words, " top1 top3 top5 top10 topk "));
  if (falls == rises) return std::nullopt;
  return falls ? "min" : "max";
}

/// val_loss, eval/f1, valid-acc.
inline bool is_validation_metric(std::string_view metric) {
  return detail::has_any(detail::words_of(metric), detail::validation_words);
}

/// One that people rank by in preference to a training loss: of validation, of a test, or a reward.
inline bool is_held_out_metric(std::string_view metric) {
  return is_validation_metric(metric) ||
         detail::has_any(detail::words_of(metric), " test reward rewards rew return returns ");
}

/// A whole loss, and not one of its terms: loss, val_loss, train/loss.
inline bool is_total_loss(std::string_view metric) {
  auto words = detail::words_of(metric);
  std::erase_if(words, [](const std::string& word) {
    return detail::is_among(detail::validation_words, word) || detail::is_among(detail::other_split_words, word);
  });
  return words == std::vector<std::string>{"loss"};
}

/// The metric that picks the best epoch where none is named; "" if none of these will do. It is the validation loss,
/// else a validation score, else `loss`, else the only one whose direction is clear.
inline std::string default_monitor(std::vector<std::string> metrics) {
  std::erase_if(metrics, [](const std::string& metric) { return !mode_by_name(metric); });
  const auto rank = [](const std::string& metric) {
    if (is_validation_metric(metric))
      return std::pair(metric == "val_loss" ? 0 : is_total_loss(metric) ? 1 : 2, metric);
    return std::pair(metric == "loss" ? 3 : 4, metric);
  };
  const auto first = std::ranges::min_element(metrics, {}, rank);
  return first == metrics.end() || (rank(*first).first == 4 && metrics.size() > 1) ? "" : *first;
}

}  // namespace engine_sdk
