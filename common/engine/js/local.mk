# sbx-js
