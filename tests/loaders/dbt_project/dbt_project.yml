name: shop
profile: shop
vars: {highest: 100}
flags: {send_anonymous_usage_stats: false}
