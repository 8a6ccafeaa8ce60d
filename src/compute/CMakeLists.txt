nearfield_layer(compute UNITY SOURCES allocator.cc budget.cc buffer.cc workspace.cc USES nearfield_base)
