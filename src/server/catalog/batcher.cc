#include "server/catalog/batcher.h"
