# Where to look next. A number that the method does not give is NaN.
int32 NO_VIEW=-1

geometry_msgs/PoseStamped goal  # of the camera's optical frame; roll is free
int32 view                      # index of that view; NO_VIEW if none is open
int32 proposed                  # the method's own choice, before the gate
bool accepted                   # false: the gate refused `proposed` and the fallback chose
string chosen_by                # the method, or its fallback
string advice                   # in plain words: what is missing, why, and what to do
bool done                       # another view is not worth taking
float64[] scores                # for each view; zero if closed
float64[] mean                  # of the Monte Carlo passes, before the gate
float64 sigma_accuracy
float64[] sigma_view
float64 sigma_mean
float64 sigma_nbv
float64 sigma_whole
float64 limit                   # the most uncertainty that the gate accepts
float64 completeness            # estimated share of the surface seen so far
