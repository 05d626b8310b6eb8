import torch
from torch.nn import functional as F

from sdg.core.methods.jigen import distant_orders
from tests.support import make_engine


def test_each_puzzle_number_names_where_the_tiles_went():
    method, images = make_engine("jigen", grey_tiles=0).learner, torch.rand(20, 3, 14, 10)
    shuffled, puzzles = method.shuffle(images, ordered=0)
    assert len(puzzles.unique()) > 5

    def tile(image, number):
        row, column = divmod(number, 3)
        return image[:, 4 * row : 4 * row + 4, 3 * column : 3 * column + 3]

    for image, result, order in zip(images, shuffled, method.orders[puzzles].tolist(), strict=True):
        assert all(torch.equal(tile(result, place), tile(image, origin)) for place, origin in enumerate(order))
    assert torch.equal(shuffled[:, :, 12:], images[:, :, 12:])
    assert 0.87 < (method.shuffle(torch.rand(2000, 3, 3, 3), ordered=0.9)[1] == 0).float().mean() < 0.94


def test_only_images_in_order_teach_the_class():
    engine = make_engine("jigen", grey_tiles=0, ordered=0.5)
    method, batch = engine.learner, engine.batch()
    engine.reseed(0)
    whole = method.shuffle(batch.images, ordered=0.5)[1] == 0
    assert 0 < whole.sum() < len(batch)
    engine.reseed(0)
    expected = F.cross_entropy(method.network(batch.images[whole]), batch.labels[whole])
    torch.testing.assert_close(method.loss(batch)["task"], expected)
    assert make_engine("jigen", ordered=0, puzzles=1000).learner.loss(batch)["task"] == 0


def test_orders_are_far_apart_and_start_with_the_right_one():
    orders = distant_orders(30)
    assert orders[0].tolist() == list(range(9))
    assert (orders.sort().values == orders[0]).all()
    assert torch.pdist(orders.float(), p=0).min() >= 7
