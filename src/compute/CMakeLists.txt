nearfield_layer(compute SOURCES allocator.cc budget.cc buffer.cc workspace.cc USES nearfield_base)
