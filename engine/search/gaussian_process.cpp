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

constexpr double least_noise = 1e-7;
// Fitting is cubic in these. The posterior takes in all the points.
constexpr Index most_fitted = 80;
// The weight of earlier sweeps' predictions, all together, and the variance of each one's.
constexpr double earlier_weight = 0.7;
constexpr double earlier_variance = 0.2;

/// Points as a model sees them, a row for each.
struct Inputs {
  ArrayXXd units;
  MatrixXd trends;  ///< what the mean is linear in: a constant, the bowl, and each earlier model
};

VectorXd vector_of(const std::vector<double>& values) {
  return Eigen::Map<const VectorXd>(values.data(), std::ssize(values));
}

/// Along one dimension. Any two members of an unordered list are 1 apart.
template <class Column>
auto squared_gaps(const Column& units, double other) {
  return (units - other).square().min(1.0);
}

/// Calls `visit` with each column of a square matrix, the pairs below the diagonal before it, and those in it.
template <class Visit>
void for_pairs(Index count, Visit visit) {
  for (Index column = 0, before = 0; column < count; before += count - ++column)
    visit(column, before, count - column - 1);
}

}  // namespace

class GaussianProcess::Posterior {
 public:
  Posterior(const Space& space, const Sample& sample, const Priors& priors, std::vector<const GaussianProcess*> earlier)
      : space_(space),
        rank_(static_cast<Index>(space.rank())),
        priors_(priors),
        earlier_(std::move(earlier)),
        points_(sample.points),
        inputs_(encode(points_)),
        doubts_(vector_of(sample.doubts)) {
    const Index trends = inputs_.trends.cols();
    slopes_ = VectorXd::Constant(trends, earlier_weight / std::max(1.0, static_cast<double>(earlier_.size())));
    slope_variances_ = VectorXd::Constant(trends, earlier_variance);
    slopes_.head(2) << 0, priors.bowl;
    slope_variances_.head(2) << (earlier_.empty() ? priors.level : 1), priors.bowl / 3;
    residuals_ = vector_of(sample.targets) - (inputs_.trends * slopes_);
    fit();
    condition();
  }

  void expect(const std::vector<Point>& pending) {
    const VectorXd believed = covariance(encode(pending)).transpose() * weights_;
    points_.insert(points_.end(), pending.begin(), pending.end());
    inputs_ = encode(points_);
    residuals_.conservativeResize(std::ssize(points_));
    residuals_.tail(believed.size()) = believed;
    doubts_.conservativeResizeLike(VectorXd::Zero(residuals_.size()));
    condition();
  }

  std::vector<double> means(const std::vector<Point>& points) const {
    const Inputs asked = encode(points);
    const VectorXd found = (covariance(asked).transpose() * weights_) + (asked.trends * slopes_);
    return {found.begin(), found.end()};
  }

  std::vector<Belief> predict(const std::vector<Point>& points) const {
    const Inputs asked = encode(points);
    MatrixXd cross = covariance(asked);
    const VectorXd centres = (cross.transpose() * weights_) + (asked.trends * slopes_);
    const ArrayXd variances = (asked.trends.cwiseAbs2() * slope_variances_).array() + signal() + additive();
    factor_.matrixL().solveInPlace(cross);
    std::vector<Belief> beliefs(points.size());
    for (Index at = 0; at < centres.size(); ++at)
      beliefs[at] = {centres[at], std::sqrt(std::max(variances[at] - cross.col(at).squaredNorm(), 1e-14))};
    return beliefs;
  }

 private:
  double signal() const { return std::exp(logs_[rank_]); }
  double noise() const { return std::exp(logs_[rank_ + 1]) + (least_noise * std::max(1.0, signal() / 100)); }
  double additive() const { return priors_.additive * std::exp(logs_[rank_ + 2]); }

  Inputs encode(const std::vector<Point>& points) const {
    Inputs inputs{ArrayXXd(points.size(), rank_), MatrixXd::Zero(std::ssize(points), 2 + std::ssize(earlier_))};
    double scales = 0;
    for (Index index = 0; index < rank_; ++index) {
      const Dimension& dimension = space_[index];
      auto units = inputs.units.col(index);
      for (Index row = 0; row < units.size(); ++row) {
        const double value = points[row][index];
        const bool is_unknown = value == absent || value == unlisted;
        if (dimension.is_ordered) {
          units[row] = is_unknown ? 0.5 : std::clamp(dimension.to_unit(value), -1.0, 2.0);
        } else {
          units[row] = is_unknown ? -1 : value;
        }
      }
      if (!dimension.is_ordered) continue;
      inputs.trends.col(1).array() += (units - 0.5).square().min(0.25) - (1.0 / 12);
      ++scales;
    }
    inputs.trends.col(0).setOnes();
    // To a variance of 1 over the space.
    inputs.trends.col(1) *= std::sqrt(180 / std::max(scales, 1.0));
    for (Index at = 0; at < std::ssize(earlier_); ++at)
      inputs.trends.col(2 + at) = vector_of(earlier_[at]->means(points));
    return inputs;
  }

  /// From each input to each of `others`.
  MatrixXd covariance(const Inputs& others) const {
    MatrixXd result = inputs_.trends * slope_variances_.asDiagonal() * others.trends.transpose();
    const ArrayXd precisions = (-2 * logs_.head(rank_)).exp();
    const double whole = signal();
    const double each = additive() / static_cast<double>(rank_);
    ArrayXd distance(result.rows());
    ArrayXd gaps(result.rows());
    for (Index other = 0; other < result.cols(); ++other) {
      auto column = result.col(other).array();
      distance.setZero();
      for (Index index = 0; index < rank_; ++index) {
        gaps = squared_gaps(inputs_.units.col(index), others.units(other, index)) * precisions[index];
        distance += gaps;
        if (each > 0) column += each / (1 + gaps);
      }
      distance = (5 * distance).sqrt();
      column += whole * (1 + distance + (distance.square() / 3)) * (-distance).exp();
    }
    return result;
  }

  void condition() {
    MatrixXd noisy = covariance(inputs_);
    noisy.diagonal().array() += noise() + doubts_.array();
    factor_.compute(noisy);
    weights_ = factor_.solve(residuals_);
  }

  /// The part of the sample that the kernels are fitted to.
  struct Subset {
    ArrayXXd gaps;   ///< squared: a row for each pair of points, and a column for each dimension
    MatrixXd fixed;  ///< the covariance that fitting does not change
    VectorXd residuals;
  };

  Subset subset() const {
    const Index count = std::min(residuals_.size(), most_fitted);
    std::vector<Index> rows(count);
    for (Index at = 0; at < count; ++at) rows[at] = at * residuals_.size() / count;
    const ArrayXXd units = inputs_.units(rows, Eigen::seqN(0, rank_));
    const MatrixXd trends = inputs_.trends(rows, Eigen::seqN(0, slopes_.size()));
    Subset part{ArrayXXd(count * (count - 1) / 2, rank_), trends * slope_variances_.asDiagonal() * trends.transpose(),
                residuals_(rows)};
    part.fixed.diagonal() += doubts_(rows);
    for_pairs(count, [&](Index column, Index before, Index below) {
      for (Index index = 0; index < rank_; ++index)
        part.gaps.col(index).segment(before, below) = squared_gaps(units.col(index).tail(below), units(column, index));
    });
    return part;
  }

  /// Of the log marginal likelihood.
  ArrayXd likelihood_gradient(const Subset& part) const {
    const Index count = part.residuals.size();
    const ArrayXd precisions = (-2 * logs_.head(rank_)).exp();
    const ArrayXd distance = (5 * (part.gaps.matrix() * precisions.matrix()).array()).sqrt();
    const ArrayXd decay = signal() * (-distance).exp();
    const ArrayXd matern = decay * (1 + distance + (distance.square() / 3));
    const double each = additive() / static_cast<double>(rank_);
    const auto likeness = [&](Index index) { return (1 + (part.gaps.col(index) * precisions[index])).inverse(); };
    ArrayXd effects = ArrayXd::Zero(matern.size());
    for (Index index = 0; each > 0 && index < rank_; ++index) effects += each * likeness(index);

    MatrixXd noisy = part.fixed;
    for_pairs(count, [&](Index column, Index before, Index below) {
      noisy.col(column).tail(below).array() += matern.segment(before, below) + effects.segment(before, below);
    });
    noisy.diagonal().array() += signal() + additive() + noise();
    const MatrixXd inverse = Eigen::LLT<MatrixXd>(noisy).solve(MatrixXd::Identity(count, count));
    const VectorXd weights = inverse * part.residuals;
    ArrayXd surprise(matern.size());
    for_pairs(count, [&](Index column, Index before, Index below) {
      surprise.segment(before, below) = (weights[column] * weights.tail(below)) - inverse.col(column).tail(below);
    });
    const double own = (weights.squaredNorm() - inverse.trace()) / 2;

    ArrayXd gradient(rank_ + 3);
    const VectorXd slopes = surprise * decay * (1 + distance) * (5.0 / 3);
    gradient.head(rank_) = (part.gaps.matrix().transpose() * slopes).array() * precisions;
    for (Index index = 0; each > 0 && index < rank_; ++index) {
      const ArrayXd alike = likeness(index);
      gradient[index] += 2 * each * (surprise * alike * (1 - alike)).sum();
    }
    gradient.tail(3) << (surprise * matern).sum() + (own * signal()), own * std::exp(logs_[rank_ + 1]),
        (surprise * effects).sum() + (own * additive());
    return gradient;
  }

  /// The most probable lengths and variances, by resilient propagation, which needs no line search.
  void fit() {
    // Normal priors on the logarithms. That on the lengths grows with the rank, as in Hvarfner et al. (2024).
    ArrayXd centres = ArrayXd::Constant(rank_ + 3, std::log(priors_.length * std::sqrt(static_cast<double>(rank_))));
    ArrayXd variances = ArrayXd::Constant(rank_ + 3, priors_.length_variance);
    for (Index index = 0; index < rank_; ++index)
      centres[index] += space_[index].is_ordered ? 0 : std::log(priors_.list_stretch);
    centres.tail(3) << 0, std::log(priors_.noise), 0;
    variances.tail(3) << 3, priors_.noise_variance, 3;

    const Subset part = subset();
    logs_ = centres;
    ArrayXd strides = ArrayXd::Constant(rank_ + 3, 0.3);
    ArrayXd last = ArrayXd::Zero(rank_ + 3);
    for (int step = 0; step < priors_.fitting_steps; ++step) {
      const ArrayXd direction = (likelihood_gradient(part) - ((logs_ - centres) / variances)).sign();
      if ((strides * direction.abs()).maxCoeff() < 0.02) break;
      const ArrayXd agreement = direction * last;
      strides = (agreement > 0).select((strides * 1.2).min(1.0), (agreement < 0).select(strides / 2, strides));
      last = (agreement < 0).select(0, direction);
      logs_ += last * strides;
    }
  }

  const Space& space_;
  Index rank_;
  Priors priors_;
  std::vector<const GaussianProcess*> earlier_;
  std::vector<Point> points_;
  Inputs inputs_;
  VectorXd doubts_;
  VectorXd slopes_;  ///< of the trend, beforehand
  VectorXd slope_variances_;
  VectorXd residuals_;  ///< the targets, less that trend
  ArrayXd logs_;        ///< of each dimension's length, and the variances of the signal, the noise and the effects
  Eigen::LLT<MatrixXd> factor_;
  VectorXd weights_;
};

GaussianProcess::GaussianProcess(const Space& space, const Sample& sample, const Priors& priors,
                                 std::vector<const GaussianProcess*> earlier)
    : posterior_(std::make_unique<Posterior>(space, sample, priors, std::move(earlier))) {}

GaussianProcess::~GaussianProcess() = default;

void GaussianProcess::expect(const std::vector<Point>& pending) {
  if (!pending.empty()) posterior_->expect(pending);
}

std::vector<GaussianProcess::Belief> GaussianProcess::predict(const std::vector<Point>& points) const {
  return posterior_->predict(points);
}

std::vector<double> GaussianProcess::means(const std::vector<Point>& points) const { return posterior_->means(points); }

}  // namespace engine::search
