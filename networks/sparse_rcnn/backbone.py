"""A ResNet, and its ImageNet weights."""

import logging

from torch import Tensor, nn

_log = logging.getLogger(__name__)


class ResNet(nn.Module):
    """Gives the maps at strides 4, 8, 16 and 32. Its layers have the names that timm gives them."""

    def __init__(self, depth: int, channels: int) -> None:
        from torchvision.models import get_model  # Slow to import, and only this network needs it.

        super().__init__()
        self.depth, self.inputs = depth, channels
        whole = get_model(f"resnet{depth}", num_classes=1, zero_init_residual=True)
        self.channels = [whole.fc.in_features // share for share in (8, 4, 2, 1)]
        self.conv1 = nn.Conv2d(channels, 64, 7, 2, 3, bias=False)
        self.bn1, self.relu, self.maxpool = whole.bn1, whole.relu, whole.maxpool
        self.layer1, self.layer2 = whole.layer1, whole.layer2
        self.layer3, self.layer4 = whole.layer3, whole.layer4

    def forward(self, levels: Tensor) -> list[Tensor]:
        maps = [self.maxpool(self.relu(self.bn1(self.conv1(levels))))]
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            maps.append(layer(maps[-1]))
        return maps[1:]

    def load_imagenet(self) -> str | None:
        """From the Hugging Face hub or its cache. With neither, the weights stay as they are."""
        import timm

        name = f"resnet{self.depth}.a1_in1k"
        try:
            trained = timm.create_model(name, pretrained=True, in_chans=self.inputs, num_classes=0)
        except (OSError, RuntimeError) as error:
            _log.warning("the backbone starts at random: cannot get timm/%s: %s", name, error)
            return None
        self.load_state_dict(trained.state_dict())
        return f"ImageNet weights timm/{name}"
