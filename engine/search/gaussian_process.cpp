#include "search/gaussian_process.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace engine::search {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int fitting_steps = 40;
constexpr double least_noise = 1e-7;

/// Losses, standardised. The worse half is compressed, or one trial that blew up would flatten all the others.
VectorXd targets_of(const std::vector<const Observation*>& finished) {
  std::vector<double> losses;
  for (const Observation* one : finished) {
    if (one->kind == Observation::Kind::scored) losses.push_back(one->loss);
  }
  std::ranges::sort(losses);
  const double median = losses[losses.size() / 2];
  const double spread = median > losses.front() ? median - losses.front() : losses.back() - median;
  VectorXd targets(finished.size());
  for (Index row = 0; row < targets.size(); ++row) {
    const bool failed = finished[row]->kind == Observation::Kind::failed;
    const double excess = spread > 0 ? ((failed ? losses.back() : finished[row]->loss) - median) / spread : 0;
    targets[row] = (excess > 0 ? std::log1p(std::min(excess, 1e6)) : excess) + (failed ? 0.5 : 0);
  }
  targets.array() -= targets.mean();
  return targets / std::max(std::sqrt(targets.array().square().mean()), 1e-12);
}

}  // namespace

class GaussianProcess::Posterior {
 public:
  Posterior(const Space& space, const std::vector<Observation>& history)
      : space_(space), rank_(static_cast<Index>(space.rank())) {
    std::vector<const Observation*> finished;
    std::vector<Point> points;
    std::vector<Point> pending;
    for (const Observation& one : history) {
      (one.kind == Observation::Kind::pending ? pending : points).push_back(one.point);
      if (one.kind != Observation::Kind::pending) finished.push_back(&one);
    }
    inputs_ = encode(points);
    targets_ = targets_of(finished);
    fit();
    condition();
    if (pending.empty()) return;

    const VectorXd believed = covariance(encode(pending)).transpose() * weights_;
    targets_.conservativeResize(targets_.size() + believed.size());
    targets_.tail(believed.size()) = believed;
    points.insert(points.end(), pending.begin(), pending.end());
    inputs_ = encode(points);
    condition();
  }

  std::vector<Belief> predict(const std::vector<Point>& points) const {
    MatrixXd cross = covariance(encode(points));
    const VectorXd means = cross.transpose() * weights_;
    factor_.matrixL().solveInPlace(cross);
    std::vector<Belief> beliefs(points.size());
    for (Index at = 0; at < means.size(); ++at)
      beliefs[at] = {means[at], std::sqrt(std::max(signal() - cross.col(at).squaredNorm(), 1e-14))};
    return beliefs;
  }

  double lowest() const { return (targets_ - (noise() * weights_)).minCoeff(); }

 private:
  double signal() const { return std::exp(logs_[rank_]); }
  double noise() const { return std::exp(logs_[rank_ + 1]) + (least_noise * std::max(1.0, signal() / 100)); }

  /// A row for each point.
  ArrayXXd encode(const std::vector<Point>& points) const {
    ArrayXXd rows(points.size(), rank_);
    for (Index index = 0; index < rank_; ++index) {
      const Dimension& dimension = space_[index];
      for (Index row = 0; row < rows.rows(); ++row) {
        const double value = points[row][index];
        if (dimension.is_ordered) {
          rows(row, index) = value == absent ? 0.5 : dimension.to_unit(value);
        } else {
          rows(row, index) = value == absent ? -1 : value;
        }
      }
    }
    return rows;
  }

  /// Along one dimension, from each input to each of `others`. Any two members of an unordered list are 1 apart.
  ArrayXXd squared_gaps(const ArrayXXd& others, Index index) const {
    ArrayXXd gaps(inputs_.rows(), others.rows());
    for (Index other = 0; other < others.rows(); ++other)
      gaps.col(other) = (inputs_.col(index) - others(other, index)).square().min(1.0);
    return gaps;
  }

  MatrixXd covariance(const ArrayXXd& others) const {
    ArrayXXd distance = ArrayXXd::Zero(inputs_.rows(), others.rows());
    for (Index index = 0; index < rank_; ++index) distance += squared_gaps(others, index) * std::exp(-2 * logs_[index]);
    distance = (5 * distance).sqrt();
    return signal() * (1 + distance + (distance.square() / 3)) * (-distance).exp();
  }

  void condition() {
    MatrixXd noisy = covariance(inputs_);
    noisy.diagonal().array() += noise();
    factor_.compute(noisy);
    weights_ = factor_.solve(targets_);
  }

  /// Of the log marginal likelihood. `gaps` has a column of squared_gaps for each dimension.
  ArrayXd likelihood_gradient(const MatrixXd& gaps) {
    const Index count = inputs_.rows();
    const VectorXd precisions = (-2 * logs_.head(rank_)).exp();
    const ArrayXd distance = (5 * (gaps * precisions).array()).sqrt();
    const ArrayXd decay = signal() * (-distance).exp();
    const ArrayXd kernel = decay * (1 + distance + (distance.square() / 3));
    MatrixXd noisy = Eigen::Map<const MatrixXd>(kernel.data(), count, count);
    noisy.diagonal().array() += noise();
    factor_.compute(noisy);
    weights_ = factor_.solve(targets_);
    const MatrixXd surprise = (weights_ * weights_.transpose()) - factor_.solve(MatrixXd::Identity(count, count));
    const Eigen::Map<const ArrayXd> flat(surprise.data(), surprise.size());

    ArrayXd gradient(rank_ + 2);
    const VectorXd slopes = flat * decay * (1 + distance) * (5.0 / 6);
    gradient.head(rank_) = (gaps.transpose() * slopes).array() * precisions.array();
    gradient[rank_] = (flat * kernel).sum() / 2;
    gradient[rank_ + 1] = surprise.trace() * std::exp(logs_[rank_ + 1]) / 2;
    return gradient;
  }

  /// The most probable lengths, signal and noise, by resilient propagation, which needs no line search.
  void fit() {
    MatrixXd gaps(inputs_.rows() * inputs_.rows(), rank_);
    for (Index index = 0; index < rank_; ++index) gaps.col(index) = squared_gaps(inputs_, index).reshaped();
    // Normal priors on the logarithms. That on the lengths grows with the rank, as in Hvarfner et al. (2024).
    ArrayXd centres = ArrayXd::Constant(rank_ + 2, std::log(0.2 * std::sqrt(static_cast<double>(rank_))));
    ArrayXd variances = ArrayXd::Constant(rank_ + 2, 3);
    centres.tail(2) << 0, std::log(1e-4);
    variances[rank_ + 1] = 16;

    logs_ = centres;
    ArrayXd strides = ArrayXd::Constant(rank_ + 2, 0.3);
    ArrayXd last = ArrayXd::Zero(rank_ + 2);
    for (int step = 0; step < fitting_steps && strides.maxCoeff() > 0.02; ++step) {
      const ArrayXd direction = (likelihood_gradient(gaps) - ((logs_ - centres) / variances)).sign();
      const ArrayXd agreement = direction * last;
      strides = (agreement > 0).select((strides * 1.2).min(1.0), (agreement < 0).select(strides / 2, strides));
      last = (agreement < 0).select(0, direction);
      logs_ += last * strides;
    }
  }

  const Space& space_;
  Index rank_;
  ArrayXXd inputs_;
  VectorXd targets_;
  ArrayXd logs_;  ///< of each dimension's length, the signal's variance and the noise's
  Eigen::LLT<MatrixXd> factor_;
  VectorXd weights_;
};

GaussianProcess::GaussianProcess(const Space& space, const std::vector<Observation>& history)
    : posterior_(std::make_unique<Posterior>(space, history)) {}

GaussianProcess::~GaussianProcess() = default;

std::vector<GaussianProcess::Belief> GaussianProcess::predict(const std::vector<Point>& points) const {
  return posterior_->predict(points);
}

double GaussianProcess::lowest() const { return posterior_->lowest(); }

}  // namespace engine::search
