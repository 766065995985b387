import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from oddlight.detectors import networks, training
from oddlight.detectors.layers import Design, export, initial_network, row_losses
from oddlight.detectors.sharing import sharing_autoencoders
from oddlight.errors import OddlightError
from tests.detectors.test_contract import LABELS, MIXED, TRAINING, WIDTH, small

DESIGN = Design("reconstruct", (24,), 4)
SCHEDULE = training.Schedule(3e-3, 32, max_steps=500, steps_per_check=50, patience=3)


@pytest.mark.parametrize("name", ["ae", "agn-ae"])
def test_the_exported_network_is_the_one_that_was_trained(name):
    detector = small(name).fit(TRAINING)
    held_back = training.TrainingSet(TRAINING, np.zeros(len(TRAINING), int), 0).validation
    error = detector.score_samples(TRAINING[held_back]).mean()
    assert error == pytest.approx(min(detector.validation_losses_), rel=1e-4)


def test_the_variational_loss_is_error_plus_divergence():
    design, random = replace(DESIGN, objective="variational"), np.random.default_rng(0)
    network = initial_network(design, WIDTH, random)
    batch = {"x": MIXED, "noise": random.standard_normal((len(MIXED), 4), "f4")}
    losses = row_losses(design, *network, batch, np.ones(WIDTH), training=False)[0]
    mean, log_variance = np.split(export(design, *network, "encoder", WIDTH)(MIXED), 2, axis=1)
    sigma = np.exp(log_variance / 2)
    output = np.tanh(export(design, *network, "decoder", WIDTH)(mean + sigma * batch["noise"]))
    divergence = -np.log(sigma) + (sigma**2 + mean**2) / 2 - 0.5
    np.testing.assert_allclose(losses, ((output - MIXED) ** 2).sum(1) + divergence.sum(1), 1e-4)


def test_the_thread_count_does_not_change_a_network():
    """In fresh processes, since JAX sizes its pool of threads once."""
    script = (
        "import sys, numpy; from oddlight.parallel import use_threads\n"
        "X = numpy.random.default_rng(0).uniform(-1, 1, (300, 100))\n"
        "with use_threads(int(sys.argv[1])):\n"
        "    from oddlight.detectors import Autoencoder\n"
        "    print(Autoencoder(max_steps=1).fit(X).validation_losses_)"
    )
    one, two = (subprocess.check_output([sys.executable, "-c", script, n]) for n in "12")
    assert one == two


def test_training_stops_when_the_held_back_loss_does():
    noise = np.random.default_rng(0).uniform(-1, 1, (40, WIDTH))
    detector = small("ae", max_steps=100_000).fit(noise)
    assert detector.ending_ == "converged"
    assert len(detector.validation_losses_) < 30


def test_batches_are_balanced_and_spare_the_held_back():
    classes = np.repeat([0, 1, 2], [900, 97, 3])
    objects = training.TrainingSet(np.zeros((1000, 2), "f4"), classes, 0)
    drawn = objects.draw((30_000,), np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(classes[drawn]), 10_000, rtol=0.03)
    assert len(objects.validation) == 99
    assert not set(drawn) & set(objects.validation)


def test_given_validation_rows_decide_when_to_stop_and_are_not_learned():
    X, held = TRAINING[:300], TRAINING[300:]
    y, classes = LABELS[:300], np.append(LABELS[300:-1], "unseen")
    detector = small("agn-ae").fit(X, y, X_val=held, y_val=classes)
    error = detector.score_samples(held[:-1]).mean()
    assert error == pytest.approx(min(detector.validation_losses_), rel=1e-4)
    other = small("agn-ae").fit(X, y, X_val=1.01 * held, y_val=classes)
    np.testing.assert_array_equal(other.score_samples(MIXED), detector.score_samples(MIXED))


def test_the_agn_rate_falls_to_the_papers_or_stays_there():
    falling = networks.AGNAutoencoder()._schedule(1000)
    rates = np.concatenate([falling.rates_from(step) for step in range(0, 1000, 250)])
    assert (np.diff(rates) < 0).all()
    assert (rates[0], rates[-1]) == pytest.approx((4e-3, 1e-4), rel=1e-3)
    assert set(networks.AGNAutoencoder(starting_rate=None)._schedule(1000).rates_from(0)) == {1e-4}


def test_mcdsvdd_has_a_centre_for_each_class_and_none_near_zero():
    one, each = (small(name).fit(TRAINING, LABELS).scorer_ for name in ("deep-svdd", "mcdsvdd"))
    assert (one.centres.shape, each.centres.shape) == ((4, 1), (4, 2))
    blank = small("deep-svdd", max_steps=1).fit(np.zeros((12, WIDTH))).scorer_
    np.testing.assert_allclose(abs(blank.centres), 0.01)


def test_an_svdd_notices_a_feature_that_its_encoder_ignores():
    scorer = small("mcdsvdd").fit(TRAINING, LABELS).scorer_
    scorer.encoder.weights["0"][0] = 0
    far = TRAINING.copy()
    far[:, 0] = 5 * abs(TRAINING).max()
    assert (scorer.score_samples(far) > 5 * scorer.score_samples(TRAINING)).all()


def test_the_agn_autoencoder_ignores_labels():
    fits = [small("agn-ae").fit(TRAINING, y).score_samples(MIXED) for y in (None, LABELS)]
    np.testing.assert_array_equal(*fits)


def test_a_shared_autoencoder_is_trained_once_and_changes_nothing(monkeypatch):
    apart = small("mcdsvdd").fit(TRAINING, LABELS).score_samples(MIXED)
    objectives = []

    def counted(design, *rest):
        objectives.append(design.objective)
        return training.train(design, *rest)

    monkeypatch.setattr(networks, "train", counted)
    with sharing_autoencoders():
        fits = [small(name).fit(TRAINING, LABELS) for name in ("ae", "deep-svdd", "mcdsvdd")]
        small("ae").fit(TRAINING[::-1], LABELS)
    assert objectives == ["reconstruct", "contract", "contract", "reconstruct"]
    np.testing.assert_array_equal(fits[-1].score_samples(MIXED), apart)


def test_a_collapsing_svdd_is_stopped_while_it_still_tells_objects_apart(caplog):
    """A centre at zero, which the detectors never choose, is reached by vanishing weights."""
    design, random = replace(DESIGN, objective="contract"), np.random.default_rng(0)
    start = [{"encoder": part["encoder"]} for part in initial_network(DESIGN, 16, random)]
    objects = training.TrainingSet(TRAINING, np.zeros(len(TRAINING), int), 0)
    schedule = replace(SCHEDULE, max_steps=5000, weight_decay=100, patience=100)
    trained = training.train(
        design, tuple(start), objects, schedule, random, np.zeros((1, 4), "f4")
    )
    assert trained.ending == "collapsed"
    assert "one point" in caplog.text
    before, after = (
        export(design, *net[:2], "encoder", WIDTH)(TRAINING) for net in (start, trained)
    )
    assert after.var(axis=0).sum() > 0.5 * training.COLLAPSED_VARIANCE * before.var(axis=0).sum()


def test_a_diverged_loss_is_retried_more_gently():
    detector = small("vae").set_params(learning_rate=30).fit(TRAINING)
    losses = detector.validation_losses_
    assert np.isfinite(losses).all()
    assert min(losses) < losses[0]


def test_a_loss_that_never_recovers_is_refused():
    with pytest.raises(OddlightError, match="diverged"):
        small("ae").fit(TRAINING * 1e30)
